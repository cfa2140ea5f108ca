"""Which files make up a project, who imports whom, and what each definition may do."""
