"""Tables over time: making lags, reading them alike, and telling subjects and constants."""
