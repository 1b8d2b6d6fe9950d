"""Option declarations: the framework, and the groups that several commands share."""
