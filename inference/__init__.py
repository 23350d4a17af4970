"""Networks, runtimes, the localization pipeline and the worker."""
