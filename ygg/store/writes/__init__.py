"""The checked writes that operations, importers and mirrors share."""
