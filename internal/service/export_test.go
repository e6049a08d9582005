package service

// LeaseTime is for tests that must outlast it.
const LeaseTime = leaseTime
