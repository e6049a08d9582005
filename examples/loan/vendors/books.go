package vendors

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// LendingLimit is the largest loan that can be booked.
const LendingLimit = 250_000

// Books are what the bank and the register have done.
type Books struct {
	mutex    sync.Mutex
	accounts map[string]*Account // by loan
}

// An Account is the entries of one loan.
type Account struct {
	// Entries are "paid", "booked", "unbooked" and "reversed", in the order in which they were made.
	Entries []string
	// Late counts the calls that were refused because their undo had come first.
	Late int

	amount             float64
	bookingKey         string
	reversed, unbooked bool // also if there was nothing to take back
}

// Account returns a copy of a loan's.
func (b *Books) Account(loan string) Account {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	account := *b.account(loan)
	account.Entries = slices.Clone(account.Entries)
	return account
}

func (b *Books) account(loan string) *Account {
	if b.accounts[loan] == nil {
		b.accounts[loan] = new(Account)
	}
	return b.accounts[loan]
}

func (b *Books) enter(call Call) (reply map[string]any, err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	account := b.account(call.Loan)
	switch call.Path {
	case "/payments":
		return map[string]any{"id": "P-" + call.Loan}, account.pay(call)
	case "/bookings":
		return nil, account.book(call)
	case "/reversals":
		account.reversed = true
		account.takeBack("paid", "reversed")
	case "/unbookings":
		account.unbooked = true
		account.takeBack("booked", "unbooked")
	default:
		return nil, fmt.Errorf("no vendor has the path %s", call.Path)
	}
	return nil, nil
}

// pay refuses a payment that comes after its reversal, as one from a caller that died can.
func (a *Account) pay(call Call) error {
	switch {
	case slices.Contains(a.Entries, "paid"): // a repeat
	case a.reversed:
		a.Late++
		return errors.New("the payment was called off")
	default:
		a.amount, a.Entries = call.Amount, append(a.Entries, "paid")
	}
	return nil
}

func (a *Account) book(call Call) error {
	switch {
	case call.Key == a.bookingKey: // a repeat
	case a.bookingKey != "":
		return errors.New("the loan is booked already")
	case a.unbooked:
		a.Late++
		return errors.New("the booking was called off")
	case call.Payment != "P-"+call.Loan:
		return errors.New("that is not the loan's payment")
	case a.amount > LendingLimit:
		return errors.New("over the lending limit")
	default:
		a.bookingKey, a.Entries = call.Key, append(a.Entries, "booked")
	}
	return nil
}

// takeBack accepts that there may be nothing to take back, and that it may be asked twice.
func (a *Account) takeBack(entry, with string) {
	if slices.Contains(a.Entries, entry) && !slices.Contains(a.Entries, with) {
		a.Entries = append(a.Entries, with)
	}
}
