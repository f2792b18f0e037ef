"""Where each method's error crosses the accuracy, and what to score next to locate that more finely."""
