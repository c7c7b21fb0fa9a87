"""What an operator's tools read: health, metrics and logs."""
