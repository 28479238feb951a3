package jmsq.client;

import jakarta.jms.JMSException;
import javax.transaction.xa.XAException;

/** Makes XAExceptions that have both a code and a message. */
final class XaErrors {
  private XaErrors() {}

  static XAException of(int code, String message) {
    XAException error = new XAException(message);
    error.errorCode = code;
    return error;
  }

  static XAException of(int code, JMSException cause) {
    XAException error = of(code, cause.getMessage());
    error.initCause(cause);
    return error;
  }

  static XAException misuse(String message) {
    return of(XAException.XAER_PROTO, message);
  }
}
