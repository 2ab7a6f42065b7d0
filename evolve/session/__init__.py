"""A live session: its pure state, the journal that stores it, and the policy that drives both."""
