from glasskern.runtime.progress import on_first_compilation as on_first_compilation  # noqa: F401  FORWARD
