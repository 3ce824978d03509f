"""One module for each instrument: states and symbols in, a typed result out."""
