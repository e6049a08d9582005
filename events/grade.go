package events

// Grade says how the name of an actor is known.
type Grade string

// The grades. A record leaves Claimed out.
const (
	Claimed       Grade = "claimed"       // someone with access to the store gave the name
	Authenticated Grade = "authenticated" // a service checked the actor's token
	Signed        Grade = "signed"        // the actor's own key signed an answer
)

// Role says what an actor whose token was checked may do.
type Role string

// The roles.
const (
	RoleUser     Role = "user"
	RoleOperator Role = "operator"
	RoleAuditor  Role = "auditor"
	RoleAdmin    Role = "admin"
)

// Credentials are what is known of an actor besides the name. The zero value is a name that is only claimed.
type Credentials struct {
	Grade  Grade    `json:"grade,omitzero"`
	Groups []string `json:"groups,omitzero"`
	Role   Role     `json:"role,omitzero"` // empty for someone with access to the store
}

// Known is the grade, with the default filled in.
func (c Credentials) Known() Grade {
	if c.Grade == "" {
		return Claimed
	}
	return c.Grade
}
