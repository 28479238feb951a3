package jmsq.message;

import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ObjectMessage;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.ObjectStreamClass;
import java.io.Serializable;
import jmsq.sql.Errors;

/** A serialised Java object, stored as bytea. For one thread at a time. */
public final class JmsqObjectMessage extends JmsqMessage implements ObjectMessage {
  private static final String UNREADABLE = "The object cannot be deserialised: ";

  private byte[] serialized;
  private AllowList allowList; // null if this process wrote the bytes
  private Serializable tried; // what isReadable read, for the next getObject

  public JmsqObjectMessage() {}

  JmsqObjectMessage(byte[] serialized, AllowList allowList) {
    this.serialized = serialized;
    this.allowList = allowList;
  }

  byte[] serialized() {
    return serialized;
  }

  @Override
  Object body() throws JMSException {
    return getObject();
  }

  @Override
  public boolean isReadable() {
    try {
      tried = tried != null ? tried : read();
      return true;
    } catch (MessageFormatException e) {
      return false;
    }
  }

  @SuppressWarnings("rawtypes") // as the interface has it
  @Override
  public boolean isBodyAssignableTo(Class wanted) {
    return isReadable() && (tried == null || wanted.isInstance(tried));
  }

  @Override
  public void clearBody() {
    super.clearBody();
    serialized = null;
    tried = null;
  }

  @Override
  public void setObject(Serializable object) throws JMSException {
    checkWritable();
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(object);
    } catch (IOException e) {
      throw Errors.causedBy(new MessageFormatException("The object cannot be serialised: " + e), e);
    }
    serialized = object == null ? null : bytes.toByteArray();
    allowList = null;
    tried = null;
  }

  @Override
  public Serializable getObject() throws JMSException {
    try {
      return tried != null ? tried : read();
    } catch (MessageFormatException e) {
      reportUnreadable(e.getMessage());
      throw e;
    } finally {
      tried = null;
    }
  }

  private Serializable read() throws MessageFormatException {
    if (serialized == null) {
      return null;
    }
    AllowList.Check check = allowList == null ? null : allowList.check(serialized.length);
    try (ObjectInputStream in = new ApplicationObjects(serialized, check)) {
      if (check != null) {
        ObjectInputFilter processWide = in.getObjectInputFilter();
        in.setObjectInputFilter(
            processWide == null ? check : ObjectInputFilter.merge(check, processWide));
      }
      return (Serializable) in.readObject();
    } catch (IOException | ClassNotFoundException | RuntimeException e) {
      String reason = check != null && check.refusal() != null ? check.refusal() : e.toString();
      throw Errors.causedBy(new MessageFormatException(UNREADABLE + reason), e);
    } catch (StackOverflowError e) {
      throw new MessageFormatException(UNREADABLE + "it has a set or key that contains itself.");
    }
  }

  /** Finds classes as the application does, whose class loader may be below the provider's. */
  private static final class ApplicationObjects extends ObjectInputStream {
    private final AllowList.Check check;

    ApplicationObjects(byte[] bytes, AllowList.Check check) throws IOException {
      super(new ByteArrayInputStream(bytes));
      this.check = check;
      enableResolveObject(check != null);
    }

    @Override
    protected Object resolveObject(Object read) throws IOException {
      check.weigh(read);
      return read;
    }

    @Override
    protected Class<?> resolveClass(ObjectStreamClass described)
        throws IOException, ClassNotFoundException {
      try {
        return Class.forName(
            described.getName(), false, Thread.currentThread().getContextClassLoader());
      } catch (ClassNotFoundException e) {
        return super.resolveClass(described);
      }
    }
  }
}
