package shop

import (
	"encoding/json"
	"errors"
	"maps"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
)

// Inventory answers inventory.reserve and inventory.release. Both are safe to repeat.
type Inventory struct {
	mutex    sync.Mutex
	stock    map[string]int
	reserved map[string]bool // by order
}

// ServeInventory starts an inventory, which lasts as long as the connection.
func ServeInventory(conn *nats.Conn, stock map[string]int) (*Inventory, error) {
	inventory := &Inventory{stock: maps.Clone(stock), reserved: map[string]bool{}}
	service, err := micro.AddService(conn, micro.Config{Name: "inventory", Version: "1.0.0"})
	if err != nil {
		return nil, err
	}
	group := service.AddGroup("inventory")
	return inventory, errors.Join(
		group.AddEndpoint("reserve", inventory.handler(inventory.reserve)),
		group.AddEndpoint("release", inventory.handler(inventory.release)),
		conn.Flush(),
	)
}

// Stock is how many of an item are left.
func (i *Inventory) Stock(sku string) int {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	return i.stock[sku]
}

func (i *Inventory) handler(do func(Order) (inStock bool)) micro.HandlerFunc {
	return func(request micro.Request) {
		i.mutex.Lock()
		defer i.mutex.Unlock()
		var order Order
		// If an answer is lost, the caller asks again.
		if err := json.Unmarshal(request.Data(), &order); err != nil {
			_ = request.Error("400", "not an order", nil)
		} else if !do(order) {
			_ = request.Error("422", "out of stock", nil)
		} else {
			_ = request.Respond(nil)
		}
	}
}

func (i *Inventory) reserve(order Order) bool {
	if !i.reserved[order.ID] && i.stock[order.SKU] > 0 {
		i.reserved[order.ID] = true
		i.stock[order.SKU]--
	}
	return i.reserved[order.ID]
}

func (i *Inventory) release(order Order) bool {
	if i.reserved[order.ID] {
		delete(i.reserved, order.ID)
		i.stock[order.SKU]++
	}
	return true
}
