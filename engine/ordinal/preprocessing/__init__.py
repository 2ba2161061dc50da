"""What is done to all the samples before a screen: normalisation, and principal components."""
