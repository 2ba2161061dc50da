"""Where each sample lies along an order."""
