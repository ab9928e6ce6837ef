"""What the model families share: losses, the certificate, fitted records, estimator bases."""
