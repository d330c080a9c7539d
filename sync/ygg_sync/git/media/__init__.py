"""What can hold the branch: a folder, a remote or a bundle."""
