"""What an author submits: the Word file, the workbook, figure files and the checklist."""
