"""`upsweep bench`: times upsweep beside a copy and beside the libraries that are installed."""
