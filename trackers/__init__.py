"""Every kind of tracker behind one interface, and the one test that they all take."""
