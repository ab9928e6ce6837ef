from glasskern.estimators.saturnn import KernelLogisticClassifier as KernelLogisticClassifier  # noqa: F401  FORWARD
