"""The model file, in its present version and every earlier one."""
