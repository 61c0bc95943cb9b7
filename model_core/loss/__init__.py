"""The objective and its derivatives, as sums over blocks of rows."""
