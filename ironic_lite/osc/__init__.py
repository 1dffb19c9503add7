"""Commands for OpenStackClient, beside those of python-ironicclient."""
