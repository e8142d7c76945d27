"""Provides `pagestream.load`, which reads files and folders with nothing started beforehand."""
