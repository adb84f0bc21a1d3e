"""What a run shows. The terminal and the report both take their figures and sentences from here."""
