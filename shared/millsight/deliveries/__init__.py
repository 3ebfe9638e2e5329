"""The one function that turns measurements, manifest and corrections into a load."""
