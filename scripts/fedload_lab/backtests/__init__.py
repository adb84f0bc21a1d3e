"""A schedule that is played over history in virtual time, and its errors by month and season."""
