"""Hook payloads and transcripts, turned into neutral events."""
