"""What every REST route shares: authentication, one error shape, pages, uploads and the schema."""
