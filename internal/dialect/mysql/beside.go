package mysql

import "context"

// ConnectBeside is Connect for a look at the server. If the URL's database is missing or closed to
// the user, it returns that refusal with a session in information_schema.
func (s *Server) ConnectBeside(ctx context.Context) (_ *Conn, shutOut, _ error) {
	const errDatabaseDenied, errUnknownDatabase = 1044, 1049
	conn, err := s.Connect(ctx)
	if number := ErrorNumber(err); number != errDatabaseDenied && number != errUnknownDatabase {
		return conn, nil, err
	}
	beside := *s
	beside.Database = "information_schema"
	conn, failure := beside.Connect(ctx)
	if failure != nil {
		return nil, nil, err
	}
	conn.Database = s.Database
	return conn, err, nil
}
