"""Reports: statistics over runs, their figures, and the page that holds them."""
