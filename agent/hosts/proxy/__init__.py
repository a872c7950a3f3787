"""The only thing that another program can reach: it stands for one model in one trial, and keeps the real key."""
