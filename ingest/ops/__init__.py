"""What is known about operations."""
