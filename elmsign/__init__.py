"""Traffic-sign recognition with extreme learning machines."""
