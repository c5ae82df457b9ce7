"""Text: fonts, shaping, lines and glyphs, for the text fill and the text op."""
