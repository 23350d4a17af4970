"""What an operator of the server watches: health, metrics, request logs and `doctor`."""
