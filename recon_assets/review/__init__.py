"""What analysts and auditors read: traces, reports, exports and evidence."""
