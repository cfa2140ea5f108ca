"""Only a folder for PYTHONPATH. This file makes it part of the installed package."""
