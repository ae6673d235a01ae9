"""`synthgate calibrate`: each audit's error rates, through its real decision code."""
