"""`report.html`, with its tables and figures as files of their own."""
