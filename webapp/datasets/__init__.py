"""What leaves a project or is kept from it: exports, training sets and the trash."""
