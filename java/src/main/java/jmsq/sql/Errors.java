package jmsq.sql;

import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.TransactionRolledBackException;
import java.sql.SQLException;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.postgresql.util.PSQLException;
import org.postgresql.util.PSQLWarning;
import org.postgresql.util.ServerErrorMessage;

/** Turns SQLSTATEs into JMS exceptions. The SQLSTATE becomes the exception's error code. */
public final class Errors {
  static final String MISSING =
      "The jmsq extension is not installed in this database."
          + " Run CREATE EXTENSION jmsq there, as a superuser.";
  static final String UPDATE =
      "The provider needs 1.1 or later: install it,"
          + " and run ALTER EXTENSION jmsq UPDATE as a superuser.";
  private static final String STALE_RECEIPT = "JQ004";

  private Errors() {}

  static JMSException translate(SQLException cause) {
    String state = Objects.requireNonNullElse(cause.getSQLState(), "08000");
    String text = describe(cause);
    JMSException error =
        switch (state) {
          case "JQ001" -> new InvalidDestinationException(text, state);
          case "JQ002" -> new InvalidSelectorException(text, state);
          case "JQ003", "22P05" -> new MessageFormatException(text, state);
          case STALE_RECEIPT, "JQ005", "25006", "25P02", "55P03" ->
              new IllegalStateException(text, state);
          case "JQ006", "54000", "53100", "53200", "53300" ->
              new ResourceAllocationException(text, state);
          case "42501", "28000", "28P01" -> new JMSSecurityException(text, state);
          case "40001", "40P01" -> new TransactionRolledBackException(text, state);
          case "3F000" -> new JMSException(MISSING + " The server said: " + text, state);
          case "42883" ->
              new JMSException(
                  "The jmsq extension is missing or too old. "
                      + UPDATE
                      + " The server said: "
                      + text,
                  state);
          default -> new JMSException(text, state);
        };
    return causedBy(error, cause);
  }

  /** Records the cause both as Java and as JMS do. */
  public static <T extends JMSException> T causedBy(T error, Exception cause) {
    error.setLinkedException(cause);
    error.initCause(cause);
    return error;
  }

  /** Whether the connection failed, so that what was asked of it may or may not have happened. */
  public static boolean isConnectionLoss(JMSException error) {
    String state = Objects.requireNonNullElse(error.getErrorCode(), "");
    return state.startsWith("08")
        || state.startsWith("57P")
        || state.equals("25P03")
        || state.equals("25P04");
  }

  /** Whether a message was no longer its receiver's to settle. */
  public static boolean isStaleReceipt(JMSException error) {
    return STALE_RECEIPT.equals(error.getErrorCode());
  }

  static String describe(SQLException cause) {
    ServerErrorMessage server = null;
    if (cause instanceof PSQLException error) {
      server = error.getServerErrorMessage();
    } else if (cause instanceof PSQLWarning warning) {
      server = warning.getServerErrorMessage();
    }
    if (server == null) {
      return cause.getMessage();
    }
    return Stream.of(server.getMessage() + ".", server.getDetail(), server.getHint())
        .filter(Objects::nonNull)
        .collect(Collectors.joining(" "));
  }
}
