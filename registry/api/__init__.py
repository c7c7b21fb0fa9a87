"""What every REST route shares: authentication, one error shape, and pages."""
