"""The tables, a module for each subject. A change here needs a new migration."""
