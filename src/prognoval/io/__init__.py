"""Sources and sinks: files and frames as tables of cells."""
