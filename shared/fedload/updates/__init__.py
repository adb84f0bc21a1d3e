"""How models and updates are encoded for sending. Each encoding has a sender's and a receiver's half."""
