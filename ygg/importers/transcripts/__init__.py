"""Reading what agent hosts record, as turns of plain text that a model may see."""
