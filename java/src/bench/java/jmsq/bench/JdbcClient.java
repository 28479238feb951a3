package jmsq.bench;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;

/** The provider's calls, made by hand with the fewest arguments and columns that will do. */
final class JdbcClient implements Client {
  private final Connection connection;
  private final PreparedStatement send;
  private final PreparedStatement hold;
  private final PreparedStatement ack;
  private final String[] receipts;

  JdbcClient(String url, String queue, int batch) throws SQLException {
    receipts = new String[batch];
    connection = DriverManager.getConnection(url);
    send = connection.prepareStatement("SELECT * FROM jmsq.send_returning(?, ?::text)");
    send.setString(1, queue);
    send.setString(2, BODY);
    hold =
        connection.prepareStatement(
            "SELECT body, receipt, set_config('synchronous_commit', 'off', true) FROM jmsq.receive(?, ack_mode => 'client')");
    hold.setString(1, queue);
    ack = connection.prepareStatement("SELECT jmsq.ack_batch(?)");
  }

  @Override
  public void cycle() throws SQLException {
    connection.setAutoCommit(receipts.length == 1);
    for (int i = 0; i < receipts.length; i++) {
      send.execute();
    }
    connection.setAutoCommit(true); // which commits
    for (int i = 0; i < receipts.length; i++) {
      try (ResultSet row = hold.executeQuery()) {
        if (!row.next() || !row.getString(1).equals(BODY)) {
          throw new SQLException("A message is missing.");
        }
        receipts[i] = row.getString(2);
      }
    }
    ack.setObject(1, receipts);
    ack.execute();
  }

  @Override
  public void close() throws SQLException {
    connection.close();
  }
}
