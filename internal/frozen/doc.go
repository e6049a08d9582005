// Package frozen holds data that each released format wrote, and the tests that
// it still opens, verifies and resumes. The data is never regenerated.
package frozen
