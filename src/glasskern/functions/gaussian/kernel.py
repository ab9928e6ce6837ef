from glasskern.functions.gaussian.gaussians import gaussian_kernel as gaussian_kernel  # noqa: F401  FORWARD
