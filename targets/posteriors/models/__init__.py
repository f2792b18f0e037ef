"""The models of posteriordb, each as a kernel on the natural scale."""
