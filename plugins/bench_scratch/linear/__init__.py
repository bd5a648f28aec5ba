"""What MAP regression and linear ARD share: centring, the ridge evidence and the posterior."""
