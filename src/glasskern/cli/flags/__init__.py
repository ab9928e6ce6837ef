"""From the text of the flags to the arguments that the library takes."""
