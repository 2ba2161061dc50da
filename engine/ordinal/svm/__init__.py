"""The exact linear SVM."""
