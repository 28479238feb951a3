package jmsq;

import java.io.FilterInputStream;
import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import javax.net.SocketFactory;

/** A socketFactory for the driver, through which a test watches and cuts the network. */
public final class TestSockets extends SocketFactory {
  /** Each turn from writing to reading counts. */
  static final AtomicInteger ROUND_TRIPS = new AtomicInteger();

  /** Runs on the thread that is about to wait for an answer. */
  static volatile Runnable beforeAnswer = () -> {};

  /** While it is set, the server hears nothing: not even that a socket has closed. */
  static volatile boolean silent;

  private static final Queue<TestSocket> UNANNOUNCED = new ConcurrentLinkedQueue<>();

  static void reset() throws IOException {
    silent = false;
    beforeAnswer = () -> {};
    for (Socket socket = UNANNOUNCED.poll(); socket != null; socket = UNANNOUNCED.poll()) {
      socket.close();
    }
  }

  private static final class TestSocket extends Socket {
    private volatile boolean asked;

    @Override
    public OutputStream getOutputStream() throws IOException {
      return new FilterOutputStream(super.getOutputStream()) {
        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
          asked = true;
          if (!silent) {
            out.write(bytes, offset, length);
          }
        }

        @Override
        public void close() throws IOException {
          TestSocket.this.close();
        }
      };
    }

    @Override
    public InputStream getInputStream() throws IOException {
      return new FilterInputStream(super.getInputStream()) {
        @Override
        public int read(byte[] bytes, int offset, int length) throws IOException {
          if (asked) {
            asked = false;
            ROUND_TRIPS.incrementAndGet();
            beforeAnswer.run();
          }
          int count = in.read(bytes, offset, length);
          return silent && count > 0 ? read(bytes, offset, length) : count;
        }

        @Override
        public void close() throws IOException {
          TestSocket.this.close();
        }
      };
    }

    @Override
    public void close() throws IOException {
      if (silent) {
        UNANNOUNCED.add(this);
      } else {
        super.close();
      }
    }
  }

  @Override
  public Socket createSocket() {
    return new TestSocket();
  }

  // The driver connects the socket itself, and calls none of these.

  @Override
  public Socket createSocket(String host, int port) {
    throw new UnsupportedOperationException();
  }

  @Override
  public Socket createSocket(InetAddress host, int port) {
    throw new UnsupportedOperationException();
  }

  @Override
  public Socket createSocket(String host, int port, InetAddress localHost, int localPort) {
    throw new UnsupportedOperationException();
  }

  @Override
  public Socket createSocket(InetAddress host, int port, InetAddress localHost, int localPort) {
    throw new UnsupportedOperationException();
  }
}
