"""What the API may ask of a conductor, a module for each subject."""
